# Remembers the last failed command, for `devhelp "why did that fail?"`.

# Runs before each prompt. It starts no process, except for one subshell after a failure.
_devhelp_remember() {
  local code=$? last_word=$_ parts=${#PIPESTATUS[@]} command_number='\#' history_number='\!'
  command_number=${command_number@P} history_number=${history_number@P}
  # An empty line leaves $? as it was. Ctrl-C, Ctrl-Z and a closed pipe are no failures.
  if [[ $command_number != "${_devhelp_command_number-$command_number}" ]]; then
    case $code in
      0 | 130 | 141 | 146 | 148) ;;
      *)
        # A pipeline leaves $_ as it was, so its bar has to do as the mark of the command.
        ((parts > 1)) && last_word='|'
        _devhelp_save "$code" "$last_word" "$history_number"
        ;;
    esac
  fi
  _devhelp_command_number=$command_number _devhelp_history_number=$history_number _devhelp_dir=$PWD
  return "$code"
}

_devhelp_save() {
  local code=$1 last_word=$2 history_number=$3 line now first_word IFS=$'\x1f'
  line=$(HISTTIMEFORMAT='' builtin history 1)
  line=${line#*[0-9][ *] }
  first_word=${line%%[[:space:]]*}
  if [[ -z $first_word || ${#line} -gt 4096 || ! -o history ]]; then
    _devhelp_failure=
    return
  fi
  line=${BASH_ALIASES[$first_word]-$first_word}${line#"$first_word"}
  # If the history has not grown, the command either repeats its last line or was kept out of it.
  if [[ $history_number == "$_devhelp_history_number" && $line != *"$last_word"* && ${_devhelp_failure-} != *"$IFS$line" ]]; then
    _devhelp_failure=
    return
  fi
  if [[ " $line " == *[[:space:]\|\;\&\(]"devhelp "* || $first_word == */devhelp ]]; then
    return
  fi
  printf -v now '%(%s)T' -1
  local fields=(bash "$code" "$now" "$_devhelp_dir" "$line")
  _devhelp_failure=${fields[*]}
  # Under `set -a`, every program would get it.
  export -n _devhelp_failure
}

if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] < 404)); then
  echo "devhelp shell-init needs bash 4.4 or later." >&2
else
  function devhelp {
    DEVHELP_SHELL_FAILURE=${_devhelp_failure-} command devhelp "$@"
  }
  if [[ ${PROMPT_COMMAND[*]-} == *_devhelp_remember* ]]; then
    :
  elif ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 501)); then
    # Each element gets the command's own $? and PIPESTATUS. The first is left to those who set a plain string.
    PROMPT_COMMAND[0]=${PROMPT_COMMAND-}
    PROMPT_COMMAND+=(_devhelp_remember)
  else
    PROMPT_COMMAND=_devhelp_remember$'\n'${PROMPT_COMMAND-}
  fi
fi
