fn main() {
    checkrein::hook::main()
}
