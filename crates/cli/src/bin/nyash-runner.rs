fn main() {
    nyash_cli::runner::main()
}
