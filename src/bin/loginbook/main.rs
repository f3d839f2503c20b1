//! The `loginbook` command. It uses nothing of the library but its public API.

mod cli;
#[cfg(feature = "server")]
mod serve;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
