#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| devhelp_daemon::fuzz::any_parser(input));
