# Completion for bash. It asks each tool for --help, which is printed from the tool's table of options.

_kernelsight() {
    # shellcheck disable=SC2034 # _init_completion sets all of these
    local cur prev words cword split help line word i
    _init_completion -s || return
    for ((i = 1; i < COMP_CWORD; i++)); do
        [ "${COMP_WORDS[i]}" != -- ] || { _command_offset $((i + 1)); return; }
    done
    help=$("${words[0]/#\~/$HOME}" --help 2>/dev/null)
    local -a choices=()
    local argument='' option='^ +((-.), )?(--[a-z-]+)( ([A-Z=:]+))?[^ ]* +(.*)'
    while IFS= read -r line; do
        [[ $line =~ $option ]] || continue
        choices+=("${BASH_REMATCH[3]}")
        if [[ $prev == "${BASH_REMATCH[3]}" || $prev == "${BASH_REMATCH[2]:-none}" ]] && [ -n "${BASH_REMATCH[5]}" ]; then
            argument=${BASH_REMATCH[5]} word=${BASH_REMATCH[6]}
        fi
    done <<<"$help"
    case $argument in
    '') [[ $cur == -* && $split == false ]] || { _filedir; return; } ;;
    FORMAT | WHEN | BACKEND)
        # Such a line lists its choices, as in "of the list: text (default), json or events".
        mapfile -t choices < <(sed -E 's/ \([^)]*\)//g; s/.*: //; s/,? or /, /; s/, /\n/g' <<<"$word" | cut -d' ' -f1)
        ;;
    DIR | CGROUP) _filedir -d; return ;;
    FILE | PATH | GLOB | KEY) _filedir; return ;;
    PID) _pids; return ;;
    *) return ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "${choices[*]}" -- "$cur")
}

complete -F _kernelsight @TOOLS@
