function __devhelp_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l current (commandline --current-token --cut-at-cursor)
    command $words[1] --complete $words "$current" 2>/dev/null
end

complete --command devhelp --no-files --keep-order --arguments '(__devhelp_complete)'
