# Git's editor for a command with no terminal: it confirms a message that is already written, and fails otherwise.
# An editor that the command itself has chosen comes first.
file=$1 dir=${1%/*}
case ${file##*/}:$GIT_CONFIG_PARAMETERS in
  git-rebase-todo:*"'sequence.editor"*) chosen=$(git config sequence.editor) ;;
  *"'core.editor"*) chosen=$(git config core.editor) ;;
  *) chosen=${VISUAL:-false}; [ "$chosen" != false ] || chosen=${EDITOR:-false} ;;
esac
[ "$chosen" = false ] || exec sh -c "$chosen \"\$@\"" editor "$@"
case ${file##*/} in
  MERGE_MSG) exit 0 ;;
  git-rebase-todo) grep -qE '^(fixup|squash|f|s) ' "$file" && exit 0 ;;
  COMMIT_EDITMSG)
    subject=$(head -n 1 "$file")
    case $(tail -n 1 "$dir/rebase-merge/done" 2>/dev/null):${subject:-amend! } in
      "reword "* | "r "* | "fixup -c "* | "f -c "* | *":amend! "*) ;;
      *":squash! "*) exit 0 ;;
      *)
        for state in MERGE_MSG SQUASH_MSG rebase-merge; do [ -e "$dir/$state" ] && exit 0; done
        [ "$subject" = "$(git log -1 --no-show-signature --format=%B 2>/dev/null | head -n 1)" ] && exit 0 ;;
    esac ;;
esac
echo "This needs an editor, and there is no terminal. Give the text with an option such as -m or -F." >&2
exit 1
