fn main() -> std::process::ExitCode {
    devhelp_sandbox::remote::main()
}
