# Completion for faultmap. Commands and options come from its --help, so they are never stale.

# Prints the values that an option takes from a fixed list.
_faultmap_choices() {
	case $1 in
	--format) echo jsonl text exegesis gematria ;;
	--target) echo native exegesis gematria ;;
	--repetition-mode) echo duplicate loop min middle-half-duplicate middle-half-loop ;;
	--memory) echo auto shared private ;;
	esac
}

_faultmap() {
	local word=$2 previous=$3 help words
	# Bash splits --name=value into three words.
	if [[ $previous == = ]]; then
		previous=${COMP_WORDS[COMP_CWORD - 2]}
	elif [[ $word == = ]]; then
		word=
	fi
	if ((COMP_CWORD == 1)); then
		help=$("$1" --help 2>/dev/null)
	else
		help=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null)
	fi

	if [[ $word == -* ]]; then
		words=$(sed -nE 's/^ +(-., )?(--[a-z-]+).*/\2/p' <<<"$help")
	elif ((COMP_CWORD == 1)); then
		words=$(sed -nE 's/^  ([a-z]+)  .*/\1/p' <<<"$help")
	elif [[ $previous == --group ]]; then
		words=$(compgen -g)
	else
		words=$(_faultmap_choices "$previous")
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _faultmap faultmap
