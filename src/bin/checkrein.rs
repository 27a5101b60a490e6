fn main() -> std::process::ExitCode {
    checkrein::cli::checkrein()
}
