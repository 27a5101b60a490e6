fn main() {
    checkrein::hook_main()
}
