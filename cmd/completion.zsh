#compdef @TOOLS@
# Completion for zsh. It asks each tool for --help, which is printed from the tool's table of options.

local line name action about separator=${words[(i)--]}
local -a specs match mbegin mend
if (( separator < CURRENT )); then
    shift $separator words
    (( CURRENT -= separator ))
    _normal
    return
fi
for line in ${(f)"$(${~words[1]} --help 2>/dev/null)"}; do
    [[ $line =~ '^ +((-.), )?(--[a-z-]+)( ([A-Z=:]+))?[^ ]* +(.*)' ]] || continue
    about=$match[6]
    case $match[5] in
    # Such a line lists its choices, as in "of the list: text (default), json or events".
    FORMAT|WHEN|BACKEND) action="($(sed -E 's/ \([^)]*\)//g; s/.*: //; s/,? or /, /; s/, /\n/g' <<<$about | cut -d' ' -f1 | xargs))" ;;
    DIR|CGROUP) action='_files -/' ;;
    FILE|PATH|GLOB|KEY) action=_files ;;
    PID) action=_pids ;;
    *) action=' ' ;;
    esac
    for name in $match[2] $match[3]; do
        specs+=("*${name}${match[5]:+=}[${${about//\]/\\]}//:/\\:}]${match[5]:+:${match[5]//:/ }:$action}")
    done
done
_arguments $specs '*:file:_files'
