#compdef devhelp

_devhelp() {
  local line value
  local -a candidates directories
  for line in ${(f)"$(command ${~words[1]} --complete "${(@Q)words[1,CURRENT]}" 2>/dev/null)"}; do
    value=${line%%$'\t'*}
    if [[ $value == */ ]]; then
      directories+=("$value")
    else
      candidates+=("${${value//\\/\\\\}//:/\\:}${${line#*$'\t'}:+:${line#*$'\t'}}")
    fi
  done
  compadd -S '' -a directories
  _describe devhelp candidates
}

if [[ ${zsh_eval_context[-1]} == loadautofunc ]]; then
  _devhelp "$@"
else
  compdef _devhelp devhelp
fi
