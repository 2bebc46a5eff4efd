fn main() {
    nyash_cli::main(std::env::args_os(), None)
}
