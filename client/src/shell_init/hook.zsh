# Remembers the last failed command, for `devhelp "why did that fail?"`. It starts no process.

_devhelp_note() {
  # The third argument has its aliases expanded.
  typeset -g _devhelp_typed=$1 _devhelp_line=$3 _devhelp_dir=$PWD
}

_devhelp_remember() {
  local code=$?
  emulate -L zsh
  local typed=$_devhelp_typed line=$_devhelp_line
  typeset -g _devhelp_typed= _devhelp_line=
  # An empty line leaves $? as it was. Ctrl-C, Ctrl-Z and a closed pipe are no failures.
  if [[ -z $line || $code == (0|130|141|146|148) ]]; then
    return 0
  fi
  if [[ " $line " == *[[:space:]\|\;\&\(]"devhelp "* || ${line%% *} == */devhelp ]]; then
    return 0
  fi
  # A leading space asks for a command not to be remembered.
  if [[ $typed == " "* || ${#line} -gt 4096 ]]; then
    typeset -g _devhelp_failure=
    return 0
  fi
  local -a fields=(zsh $code $EPOCHSECONDS $_devhelp_dir $line)
  typeset -g _devhelp_failure=${(pj:\x1f:)fields}
}

function devhelp {
  DEVHELP_SHELL_FAILURE=${_devhelp_failure-} command devhelp "$@"
}

zmodload -F zsh/datetime p:EPOCHSECONDS
autoload -Uz add-zsh-hook
add-zsh-hook preexec _devhelp_note
add-zsh-hook precmd _devhelp_remember
