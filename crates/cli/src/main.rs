fn main() -> std::process::ExitCode {
    kubectl_cultivar::main()
}
