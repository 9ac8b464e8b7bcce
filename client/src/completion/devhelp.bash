_devhelp() {
  local words candidate
  # COMP_WORDS would split a task's id at its colons.
  read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
  [[ ${COMP_LINE:COMP_POINT-1:1} == " " ]] && words+=("")
  # Without its opening quote, as bash gives it in $2.
  local current=${words[${#words[@]}-1]#[\"\']}
  words[${#words[@]}-1]=$current
  local typed=${current%"$2"}
  COMPREPLY=()
  while IFS=$'\t' read -r candidate _; do
    printf -v candidate %q "${candidate#"$typed"}"
    COMPREPLY+=("$candidate")
  done < <(command "${1/#\~/$HOME}" --complete "${words[@]}" 2>/dev/null)
  if [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == */ ]]; then
    compopt -o nospace 2>/dev/null
  fi
}
complete -F _devhelp devhelp
