# shellcheck shell=bash
# Completion for fairslice. Commands and options are read from --help, and ids from ps.

_fairslice() {
    local current=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} words i

    for ((i = 2; i < COMP_CWORD; i++)); do
        # What follows is the job's own command.
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            declare -F _command_offset >/dev/null && _command_offset $((i + 1))
            return 0
        fi
    done
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        words=$("$1" --help | sed -n '/^For /,$d; s/^  \([a-z]*\) .*/\1/p')
    elif [[ $current == -* ]]; then
        words=$("$1" "$command" --help 2>/dev/null | sed -n 's/^  \(-., \|    \)\(--[a-z0-9-]*\).*/\2/p')
    else
        case $command in
        attach | cancel | exec | hold | migrate | release | resume | suspend | update | wait | why)
            words=$("$1" ps --me 2>/dev/null | sed -n 's/^\([0-9][0-9]*\(_[0-9][0-9]*\)\?\).*/\1/p')
            ;;
        logs | rerun | show)
            words=$("$1" ps --me --all 2>/dev/null | sed -n 's/^\([0-9][0-9]*\(_[0-9][0-9]*\)\?\).*/\1/p')
            ;;
        kernel) words=install ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _fairslice fairslice
