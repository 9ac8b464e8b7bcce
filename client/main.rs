fn main() -> std::process::ExitCode {
    devhelp_client::main()
}
