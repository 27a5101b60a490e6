fn main() -> std::process::ExitCode {
    checkrein::allowlist_main()
}
