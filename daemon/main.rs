fn main() -> std::process::ExitCode {
    devhelp_daemon::main()
}
