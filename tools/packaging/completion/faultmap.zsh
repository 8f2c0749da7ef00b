#compdef faultmap
# Commands and options come from faultmap's --help, so they are never stale.

local program=$words[1] line action MATCH MBEGIN MEND
local -a specs match mbegin mend

if (( CURRENT == 2 )); then
	for line in ${(f)"$(_call_program commands $program --help 2>/dev/null)"}; do
		[[ $line =~ '^  ([a-z]+)  +(.*)' ]] && specs+=("$match[1]:$match[2]")
	done
	_describe command specs
	return
fi

for line in ${(f)"$(_call_program options $program ${(q)words[2]} --help 2>/dev/null)"}; do
	[[ $line =~ '^ +((-.), )?(--[a-z-]+)( ([^ ]+))? *(.*)' ]] || continue
	local short=$match[2] long=$match[3] value=${match[5]//:/\\:} help=${match[6]//]/\\]}
	case $long:$value in
	--format:*) action='(jsonl text exegesis gematria)' ;;
	--target:*) action='(native exegesis gematria)' ;;
	--repetition-mode:*) action='(duplicate loop min middle-half-duplicate middle-half-loop)' ;;
	--memory:*) action='(auto shared private)' ;;
	--group:*) action=_groups ;;
	*:DIR) action='_files -/' ;;
	*:(FILE|PATH|ELF)) action=_files ;;
	*) action=' ' ;;
	esac
	specs+=("*$long${value:+=}[$help]${value:+:$value:$action}")
	[[ -z $short ]] || specs+=("*$short${value:++}[$help]${value:+:$value:$action}")
done

shift words
(( CURRENT-- ))
_arguments -S $specs '*:file:_files'
