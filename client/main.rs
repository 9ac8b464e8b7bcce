#![forbid(unsafe_code)]

fn main() -> std::process::ExitCode {
    devhelp_client::main()
}
