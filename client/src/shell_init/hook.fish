# Remembers the last failed command, for `devhelp "why did that fail?"`. It starts no process, except for `date` after
# a failure.

function __devhelp_note --on-event fish_preexec
    set -g __devhelp_dir $PWD
end

function __devhelp_remember --on-event fish_postexec
    set -l code $status
    # Ctrl-C, Ctrl-Z and a closed pipe are no failures.
    contains -- $code 0 130 141 146 148; and return
    set -q __devhelp_dir; or return
    string match -qr -- '(^|^\S*/|[\s|;&(])devhelp(\s|$)' $argv[1]; and return
    # A leading space asks for a command not to be remembered.
    if string match -q -- ' *' $argv[1]; or test (string length -- $argv[1]) -gt 4096
        set -g __devhelp_failure
        return
    end
    set -g __devhelp_failure fish\x1f$code\x1f(command date +%s)\x1f$__devhelp_dir\x1f$argv[1]
end

function devhelp
    DEVHELP_SHELL_FAILURE="$__devhelp_failure" command devhelp $argv
end
