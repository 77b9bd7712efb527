/// A large result is millions of small allocations from many threads, which the system's allocator
/// makes queue for pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    kernelscope::main()
}
