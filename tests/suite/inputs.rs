//! Matrices as people save them.

use kernelscope::input::{Array, Values, npy};
use kernelscope::workloads::fft::signal::Signal;
use kernelscope::workloads::simjoin::Corpus;
use kernelscope::workloads::tiles::Images;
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
        "Run 7,,,\nname,x,y,z\n,m,1/s,\ncat,1.5,-2,3\ndog,4,0.25,6\nelk,7,8,900\n",
        "x,y,z\n,m,s\n1.5,-2,3\n4,0.25,6\n7,8,900\n",
        "id,x,y,z\nno,m,s,kg\n1,1.5,-2,3\n2,4,0.25,6\n3,7,8,900\n",
        "date,x,y,z\n45000,1.5,-2,3\n45001,4,0.25,6\n45002,7,8,900\n",
        "net 1.5 -2 3\ngross 4 0.25 6\ntotal 7 8 900\n",
        "x,2x,3x\n1.5,-2,3\n4,0.25,6\n7,8,900\n",
        "3 3\n</s> 1.5 -2 3 \n# 4 0.25 6 \n\u{a0} 7 8 900 \n",
        "3 3\r\n17 1.5 -2 3\r\n4 4 0.25 6\r\n9 7 8 900\r\n",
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
        ("\x01\x02\0\0\0\0", "neither text"),
        ("PK\x03\x04\0\0\0\0", "archive is truncated"),
        ("PAR1\x15\0\0\0", "a Parquet file, which is not read; save the table as CSV"),
        ("p,q\n<5,<5\n1,2\n3,4\n", "line 2, column 1: \"<5\" is not a number"),
        (">9,high\n1,2\n3,4\n", "line 1, column 1"),
        ("p,q\n3 kg,low\n1,2\n3,4\n", "line 2, column 1"),
        ("p,q\nND,ND\n1,2\n3,4\n", "line 2, column 1: the value is missing"),
        ("who,p,q\nann,,\nbo,1,2\ncy,3,4\n", "line 2, column 2: the value is missing"),
        ("ann,,\nbo,1,2\ncy,3,4\n", "line 1, column 2: the value is missing"),
        ("day,p,q\n2031-05-01,off,off\n2031-05-02,1,2\n2031-05-03,3,4\n", "line 2, column 2"),
        ("day,p,q\n2031-05-01\n2031-05-02,1,2\n2031-05-03,3,4\n", "line 2 has 1 values"),
        ("p,q,r\nlow,2\n1,2,3\n4,5,6\n", "line 2 has 2 values"),
        ("x\n1\n\"\"\n2\n", "line 3, column 1"),
        ("a,1,2\nb,3,4\nTotal,4,6\n,,\n", "line 3 is the total"),
        ("3 2\na 1 2\nb 3 4\n", "counts 3 words, and it has 2"),
        ("2 2\na 1 2\nb 3\n", "line 3: it has 1 values"),
    ] {
        let error = read(text).expect_err(text);
        assert!(error.contains(cause), "{text:?}: {error}");
    }
}

#[test]
fn a_row_that_may_be_data_is_passed_over_only_with_a_warning() {
    let sandbox = Sandbox::new();
    let warnings = |text: &str| {
        sandbox.write("in.csv", text);
        sandbox.expect(0, "run knn --variant cpu --quick --runs 1 --k 1 --input in.csv").1
    };
    assert!(warnings("p,q\nlow,low\n1,2\n3,5\n").contains("lines 1 to 2 are taken for titles"));
    assert!(warnings("p,q\n,\n1,2\n3,5\n").contains("only separators, from line 2"));
    assert!(warnings("p,q\n1,2\n,\n3,5\n").contains("only separators, from line 3"));
    assert!(!warnings("p,q\n1,2\n3,5\n,\n").contains("line"));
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
    vec![
        tensors.concat(),
        gzip(&table),
        table,
        npz(&[("x", &npy)]),
        npy,
        sparse("csr"),
        sparse("csc"),
        sparse("coo"),
    ]
}

fn npy_of<T: npyz::AutoSerialize + Copy>(shape: &[usize], values: &[T]) -> Vec<u8> {
    let sandbox = Sandbox::new();
    npy::write(&sandbox.path("a"), shape, values.iter().copied()).unwrap();
    std::fs::read(sandbox.path("a")).unwrap()
}

fn npz(arrays: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in arrays {
        zip.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut zip, bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// The rows 1 2 3 and 4 5 6, as SciPy saves them.
fn sparse(format: &str) -> Vec<u8> {
    let list = |values: &[i32]| npy_of(&[values.len()], values);
    let (data, [(a, first), (b, second)]): (_, [(_, &[i32]); 2]) = match format {
        "csr" => ([3, 1, 2, 4, 5, 6], [("indptr", &[0, 3, 6]), ("indices", &[2, 0, 1, 0, 1, 2])]),
        "csc" => {
            ([1, 4, 2, 5, 3, 6], [("indptr", &[0, 2, 4, 6]), ("indices", &[0, 1, 0, 1, 0, 1])])
        }
        _ => ([6, 1, 2, 3, 4, 5], [("row", &[1, 0, 0, 0, 1, 1]), ("col", &[2, 0, 1, 2, 0, 1])]),
    };
    let header = "{'descr': '|S3', 'fortran_order': False, 'shape': (), }\n";
    let format = [npy::MAGIC, &[1, 0, header.len() as u8, 0], header.as_bytes(), format.as_bytes()];
    npz(&[
        ("format", &format.concat()),
        ("shape", &list(&[2, 3])),
        ("data", &list(&data)),
        (a, &list(first)),
        (b, &list(second)),
    ])
}

#[test]
fn an_archive_gives_the_array_that_is_named() {
    let sandbox = Sandbox::new();
    let path =
        sandbox.write("a.npz", npz(&[("x", &npy_of(&[1], &[1.0])), ("y", &npy_of(&[1], &[2.0]))]));
    assert_eq!(Array::read(&path, Some("y")).unwrap().values, Values::F64(vec![2.0]));
    assert!(format!("{:#}", Array::read(&path, None).unwrap_err()).contains("--tensor: x, y"));
    assert!(
        read(npz(&[("x", &vec![0; 65 << 20])])).unwrap_err().contains("inflates past the limit")
    );
    assert!(
        read(b"\x89HDF\r\n\x1a\n\0\0").unwrap_err().contains("HDF5 file, which is not read; save")
    );
}

fn corpus(content: impl AsRef<[u8]>) -> Corpus {
    Corpus::read(&Sandbox::new().write("corpus", content), None).unwrap()
}

#[test]
fn a_corpus_may_be_a_sparse_or_a_dense_matrix() {
    let expected: Vec<_> = (0..3).zip([4.0, 5.0, 6.0]).collect();
    for file in [sparse("csr"), sparse("csc"), npy_of(&[2, 4], &[1, 2, 3, 0, 4, 5, 6, 0])] {
        let corpus = corpus(file);
        assert_eq!((corpus.rows(), Vec::from_iter(corpus.row(1))), (2, expected.clone()));
    }
}

#[test]
fn scripts_without_spaces_are_read_as_pairs_of_characters() {
    assert_eq!(corpus("用GPU加速矩阵。好").words, ["用", "gpu", "加速", "速矩", "矩阵", "好"]);
    assert_eq!(corpus("กินข้าว").words, ["กิน", "นข้", "ข้า", "าว"]);
    assert_eq!(corpus("Tiếng Việt, 한국어 слова").words, ["tiếng", "việt", "한국어", "слова"]);
}

fn signal(content: impl AsRef<[u8]>) -> Result<Signal, String> {
    Signal::read(&Sandbox::new().write("signal", content)).map_err(|error| format!("{error:#}"))
}

#[test]
fn a_time_column_is_left_out_and_each_other_column_is_a_signal() {
    let squares = || (0..10_u16).map(|n| f32::from(n * n));
    let table = |header: &str, row: fn(u16, f32) -> String| {
        header.to_owned() + &(0..).zip(squares()).map(|(n, x)| row(n, x) + "\n").collect::<String>()
    };
    let plain = |n, x| format!("{},{x}", f32::from(n) / 4.0);
    for (text, rate) in [
        (table("t,level\n", plain), None),
        (table("", plain), None),
        (table("Time (ms),level\n", plain), Some(4000)),
        (table("X,CH1\nSecond,Volt\n", plain), Some(4)),
        (table("level,time_s\n", |n, x| format!("{x},{n}")), Some(1)),
        (table(",time,level\n", |n, x| format!("{n},{},{x}", n * n)), None),
    ] {
        let signal = signal(&text).unwrap();
        assert_eq!((signal.n, signal.sample_rate), (10, rate), "{text}");
        assert!(signal.values.into_iter().eq(squares()), "{text}");
    }
    let stereo = signal(table("timestamp,a,b\n", |n, x| format!("10:00:0{n},{x},{}", -x))).unwrap();
    assert!(
        stereo.is_recording()
            && stereo.values.into_iter().eq(squares().chain(squares().map(|x| -x)))
    );
    assert_eq!(
        signal(table(",a,b\n", |n, x| format!("2031-05-01 10:00:0{n},{x},1"))).unwrap().n,
        10
    );
    assert_eq!(signal(table("t_0,t_1\n", |_, x| format!("{x},1"))).unwrap().n, 2);
    assert!(signal("time,x\n0,5\n2,6\n1,7\n").unwrap_err().contains("go back at row 2"));
}

/// A WAV file of 64-bit floats in two channels.
fn wav_of_doubles(samples: &[f64]) -> Vec<u8> {
    let format = [3_u16, 2, 100, 0, 1600, 0, 16, 64].map(u16::to_le_bytes).concat();
    let data: Vec<_> = samples.iter().flat_map(|sample| sample.to_le_bytes()).collect();
    let length = (data.len() as u32).to_le_bytes();
    [&b"RIFF\0\0\0\0WAVEfmt \x10\0\0\0"[..], &format, b"data", &length, &data].concat()
}

#[test]
fn doubles_are_read_unless_f32_would_lose_a_whole_signal() {
    let recording = signal(wav_of_doubles(&[0.5, 1.0, 1e-60, -1.0])).unwrap();
    assert_eq!((recording.values, recording.sample_rate), (vec![0.5, 0.0, 1.0, -1.0], Some(100)));
    let faint = [1.0, 2.0, 1e-50, -3e-50];
    for file in [npy_of(&[2, 2], &faint), b"1e-44\n2e-44\n".to_vec(), wav_of_doubles(&faint[2..])] {
        assert!(signal(file).unwrap_err().contains("too small for f32"));
    }
    assert_eq!(signal("0\n0\n").unwrap().values, [0.0; 2]);
    let error = Images::parse(&npy_of(&[1, 2], &faint[2..])).err().unwrap();
    assert!(error.to_string().contains("reach only 3e-50"), "{error}");
}

#[test]
fn a_custom_kernel_s_file_must_not_round_to_zeros() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.wgsl",
        "@group(0) @binding(0) var<storage, read_write> x: array<f32>;
         @compute @workgroup_size(1) fn main() { x[0] += 1.0; }",
    );
    sandbox.write("k.toml", "shader = 'k.wgsl'\nthreads = 1\n[bindings.x]\nfile = 'x.npy'\n");
    let run = |values: [f64; 2]| {
        sandbox.write("x.npy", npy_of(&[2], &values));
        let output = sandbox.command("run custom --spec k.toml --quick --runs 1").output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.success(), said.contains("all become 0"))
    };
    assert_eq!(
        [[0.0, -1e-50], [1e-50, 1.0], [0.0; 2]].map(run),
        [(false, true), (true, false), (true, false)]
    );
}

#[test]
fn a_resized_png_keeps_its_depth_or_is_refused_with_the_range() {
    let sandbox = Sandbox::new();
    let deep = image::ImageBuffer::from_fn(3, 2, |x, y| image::Luma([(1000 + x + 300 * y) as u16]));
    deep.save(sandbox.path("deep.png")).unwrap();
    let resize = |input: &str| {
        format!(
            "run tiles --variant cpu --quick --runs 1 --mode nearest --size 2x3 --output out.png --input {input}"
        )
    };
    sandbox.expect(0, &resize("deep.png"));
    assert_eq!(image::open(sandbox.path("out.png")).unwrap().as_luma16(), Some(&deep));
    for (values, range) in [
        ([0.5, 20.5], "from 0.5 to 20.5"),
        ([7.0, 4000.0], "from 7 to 4,000"),
        ([-1.0, 1.0], "from -1 to 1"),
        ([0.0, 0.001], "from 0 to 0.001"),
    ] {
        sandbox.write("in.npy", npy_of(&[1, 2], &values));
        sandbox.expect_refusal(&resize("in.npy"), range);
    }
    sandbox.expect_refusal(
        &resize("deep.png").replace("nearest", "nearest-backward"),
        "adds values up",
    );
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
