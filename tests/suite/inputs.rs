//! Matrices as people save them.

use kernelscope::input::{self, Array, Values, npy};
use proptest::prelude::*;

use crate::support::Sandbox;

fn read(content: impl AsRef<[u8]>) -> Result<(Vec<usize>, Vec<f64>), String> {
    let sandbox = Sandbox::new();
    let array = Array::read(&sandbox.write("données (copy 2).CSV", content), None);
    let Array { shape, values, .. } = array.map_err(|error| format!("{error:#}"))?;
    Ok(match values {
        Values::F64(values) => (shape, values),
        Values::F32(values) => (shape, values.into_iter().map(f64::from).collect()),
    })
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_matrix() {
    let expected = Ok((vec![3, 3], vec![1.5, -2.0, 3.0, 4.0, 0.25, 6.0, 7.0, 8.0, 900.0]));
    for text in [
        "1.5,-2,3\n4,0.25,6\n7,8,900",
        "\u{feff}1.5,-2,3\r\n4,0.25,6\r\n7,8,900\r\n",
        "1.5,-2,3\r4,0.25,6\r7,8,900\r",
        "a;b;c\n1,5;-2;3\n4;0,25;6\n7;8;900\n",
        "1,5\t-2\t3\n4\t0,25\t6\n7\t8\t9e2\n",
        "# x y z\n  1.5  -2 3\n  4 0.25 6\n# a remark\n7 8 9.0E+02\n",
        "1.5|−2|+3\n4|.25|6\n7|8|900\n",
        "Results of run 7\n\nExported,2027-01-02\nRows,3\nx,y,z\nm,s,kg\n1.5,-2,3\n4,0.25,6\n7,8,900\n",
        "1.5, -2, 3,\n\n  \n4, 0.25, 6,\n,,,\n7, 8, 900,\n,,,\n",
        "\"1,5\",\"-2\",\"3\"\n\"4\",\"0,25\",\"6\"\n\"7\",\"8\",\"900\"\n",
        "sep=;\n1.5;-2;3\n4;0.25;6\n7;8;900\n",
        "cat,1.5,-2,3\n\"dog, small\",4,0.25,6\n1984,7,8,900\n",
        "#cat,1.5,-2,3\n\"two\nlines\",4,0.25,6\n# 1,7,8,900\n",
        "x,y,z,species\n1.5,-2,3,setosa\n4,0.25,6,\n7,8,900,virginica\n",
        "ID,x,y,z,Label\n10,1.5,-2,3,0\n11,4,0.25,6,1\n12,7,8,900,1\n",
        ",0,1,2\n0,1.5,-2,3\n1,4,0.25,6\n2,7,8,900\n",
        "0,1,2\n1.5,-2.0,3.0\n4.0,0.25,6.0\n7.0,8.0,900.0\n",
        "V1,V2,V3\n1,1.5,-2,3\n2,4,0.25,6\n3,7,8,900\n",
        "the 1.5 -2 3\n\" 4 0.25 6\nof 7 8 900\n",
    ] {
        assert_eq!(read(text), expected, "{text:?}");
    }
    let wide = "\u{feff}1.5\t-2\t3\r\n4\t0.25\t6\r\n7\t8\t900".encode_utf16();
    assert_eq!(read(wide.flat_map(u16::to_le_bytes).collect::<Vec<_>>()), expected);
    assert_eq!(read("signal\n1\n2.5\n"), Ok((vec![2, 1], vec![1.0, 2.5])));
    assert_eq!(read("0,1,2\n3,4,5\n").unwrap().0, [2, 3]);
}

#[test]
fn a_fault_is_named_with_its_line() {
    for (text, cause) in [
        ("1,2,3\n4,5\n7,8,9\n", "line 2 has 2 values, and the other rows have 3"),
        ("1,2\n4,5,6\n7,8,9\n", "line 1 has 2 values"),
        ("1,2,3\n4,5\n", "line 2 has 2 values"),
        ("a,b\r\n\r\n1,2\r\n\r\n3,4,5\r\n6,7\r\n", "line 5 has 3 values"),
        ("a,b\r1,2\r3,NaN\r", "line 3, column 2: \"NaN\" is NaN or infinite"),
        ("nan,nan\n1,2\n3,4\n", "line 1, column 1"),
        ("NA,NA\n1,2\n3,4\n", "line 1, column 1: the value is missing"),
        ("1,2\n1e999,4\n", "line 2, column 1"),
        ("1,2,3\n4,,6\n", "line 2, column 2: the value is missing"),
        (",2\n3,4\n5,6\n", "line 1, column 1: the value is missing"),
        ("about 1,2\n3,4\n5,6\n", "line 1, column 1: \"about 1\" is not a number"),
        ("1,2\n#DIV/0!,4\n5,6\n", "line 2, column 1"),
        ("1 kg,2\n3 kg,4\n", "\"1 kg\" is not a number"),
        ("1,a,2\n3,b,4\n", "line 1, column 2"),
        ("1,2,a\n3,4,\"b\n5,6,c\n", "line 2 opens a quote"),
        ("1,234\t5\n2,500\t6\n", "may mark decimals or thousands"),
        ("1,5;2\n1.234;3\n", "line 2 has a decimal point"),
        ("x,y,z\n1,2,\n3,4,\n", "column 3, \"z\", has no values"),
        ("0,1,2,3,4,5,6,7\n5,5,5,5,5,5,5,5\n", "may be a header or a row"),
        ("x,y\n", "no rows of numbers"),
        ("\n \n", "no rows"),
        ("", "empty"),
        ("PK\x03\x04\0\0\0\0", "neither text"),
    ] {
        let error = read(text).expect_err(text);
        assert!(error.contains(cause), "{text:?}: {error}");
    }
}

#[test]
fn a_long_file_keeps_its_order_and_its_line_numbers() {
    let mut text: String = (0..150_000).map(|row| format!("{row}.5,{}\r\n", -row)).collect();
    let (shape, values) = read(&text).unwrap();
    assert_eq!(shape, [150_000, 2]);
    assert!(values.chunks(2).zip(0..).all(|(row, n)| row == [f64::from(n) + 0.5, f64::from(-n)]));
    text.push_str("1,oops\r\n");
    assert!(read(&text).unwrap_err().contains("line 150001, column 2"));
}

#[test]
fn lines_end_in_any_of_the_three_ways() {
    assert_eq!(input::lines("a\r\n\nb\rc\n").collect::<Vec<_>>(), ["a", "", "b", "c"]);
    assert_eq!(input::lines("a\rb\r").collect::<Vec<_>>(), ["a", "b"]);
}

/// A seeded run of a property.
pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(42);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// The bytes with a few of them overwritten, inserted or removed, and perhaps cut short.
pub fn damaged(bytes: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let telling = proptest::sample::select(b"\0\xff\x7f\"[]{},:;-.e90\n\r ".to_vec());
    let edit = (0..bytes.len(), 0..4, prop_oneof![telling, any::<u8>()]);
    (proptest::collection::vec(edit, 0..4), 0..3 * bytes.len()).prop_map(move |(edits, cut)| {
        let mut bytes = bytes.clone();
        for (at, kind, byte) in edits {
            let at = at % bytes.len();
            match kind {
                0 => bytes.insert(at, byte),
                1 if bytes.len() > 1 => drop(bytes.remove(at)),
                2 => bytes[at..].iter_mut().take(4).for_each(|old| *old = byte),
                _ => bytes[at] = byte,
            }
        }
        bytes.truncate(cut);
        bytes
    })
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

fn array_files() -> Vec<Vec<u8>> {
    let sandbox = Sandbox::new();
    npy::write(&sandbox.path("a.npy"), &[2, 3], [1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap();
    let npy = std::fs::read(sandbox.path("a.npy")).unwrap();
    let header = br#"{"w":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]}}"#;
    let tensors = [&(header.len() as u64).to_le_bytes()[..], header, &npy[npy.len() - 24..]];
    let table = b"Title\n\nname,x,y,z\n\"a, b\",1,2,3\nc,4,5.0,6\n".to_vec();
    vec![tensors.concat(), gzip(&table), table, npy]
}

#[test]
fn every_array_format_is_known_by_its_content() {
    for file in array_files() {
        assert_eq!(read(file), Ok((vec![2, 3], vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0])));
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_damaged_array_is_refused_or_whole(
        file in proptest::sample::select(array_files()).prop_flat_map(damaged)
    ) {
        if let Ok((shape, values)) = read(file) {
            prop_assert_eq!(shape.iter().product::<usize>(), values.len());
            prop_assert!(values.iter().all(|value| value.is_finite()));
        }
    }
}
