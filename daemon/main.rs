fn main() -> std::process::ExitCode {
    devhelp_mcp::main_if_asked().unwrap_or_else(devhelp_daemon::main)
}
