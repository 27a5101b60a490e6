//! The hook program. It is kept apart from the commands, so that it stays small and starts quickly.

fn main() {
    checkrein::hook_main()
}
