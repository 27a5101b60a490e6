//! The `checkrein` program.

fn main() -> std::process::ExitCode {
    checkrein::checkrein_main()
}
