struct Scanned {
    inclusive: u32,
    total: u32,
}

var<workgroup> running: array<u32, THREADS>;

// Every thread of the workgroup must call this.
fn scan_workgroup(value: u32, thread: u32) -> Scanned {
    var sum = value;
    for (var distance = 1u; distance < THREADS; distance *= 2) {
        running[thread] = sum;
        workgroupBarrier();
        if thread >= distance {
            sum += running[thread - distance];
        }
        workgroupBarrier();
    }
    running[thread] = sum;
    return Scanned(sum, workgroupUniformLoad(&running[THREADS - 1]));
}
