fn main() -> std::process::ExitCode {
    cultivar_agent::main()
}
