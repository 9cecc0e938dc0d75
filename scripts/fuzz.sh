# shellcheck shell=bash disable=SC2154
# ./dev fuzz: runs the targets in tests/fuzz under libFuzzer. See docs/testing.md.

# A fuzzer starts afresh this often, since each command line that it tries loses some memory.
fuzz_spell_s=120
# Unlike gcc's, clang's pointer-overflow objects to NULL + 0, as in a loop over an empty array.
fuzz_flags='-fsanitize=fuzzer-no-link -fno-sanitize=pointer-overflow -fno-sanitize-recover=all'
# It also warns of a variable that is there only to be freed, and of fields that are left to be zero.
fuzz_flags+=' -Wno-unused-variable -Wno-missing-field-initializers'

# Prints TARGET:PARSER for each parser. The unit suite checks that each has an input.
fuzz_parsers() {
    (cd "$root/tests/fuzz/inputs" && grep -a -m 1 '' -- */*) | sed 's|/[^:]*||' | sort -u
}

# run_fuzzer FOLDER TARGET:PARSER ARG...: becomes that parser's fuzzer.
run_fuzzer() {
    # GLib's own allocator would hide misuse from ASan.
    FUZZ_PARSER=${2#*:} G_SLICE=always-malloc UBSAN_OPTIONS=print_stacktrace=1 \
        exec "$1/tests/fuzz/fuzz_${2%:*}" -timeout=30 -malloc_limit_mb=256 "${@:3}"
}

# fuzz_for FOLDER TARGET:PARSER SECONDS: fails on a finding. What it learns is kept for the next run.
fuzz_for() {
    local target=${2%:*} kept=$root/build/fuzzing/${2/://} status=0
    local -x TMPDIR=$kept/tmp

    rm -rf "$kept/finding" "$TMPDIR"
    mkdir -p "$kept/corpus" "$TMPDIR"
    {
        (
            ulimit -S -c 0 -t "$3"
            run_fuzzer "$1" "$2" -dict="$root/tests/fuzz/$target.dict" -max_len=4096 \
                -len_control=20 -close_fd_mask=3 -print_funcs=0 \
                -exact_artifact_path="$kept/finding" "$kept/corpus" "$root/tests/fuzz/inputs/$target"
        ) || status=$?
    } >"$kept/log" 2>&1
    if ((status == 128 + $(kill -l XCPU))) && [[ ! -f $kept/finding ]]; then
        echo "$2: nothing found; $(grep -o '^#[0-9].*exec/s: [0-9]*' "$kept/log" | tail -n 1)"
        return
    fi
    # Run alone, it shows its own messages too. One that needs earlier inputs has only the log.
    if [[ ! -f $kept/finding ]] || (run_fuzzer "$1" "$2" "$kept/finding" >&2); then
        grep -v '^#[0-9]' "$kept/log" >&2
    fi
    say "The input is ${kept#"$root"/}/finding." \
        "Once it is mended, keep it in tests/fuzz/inputs/$target"
    return 1
}

command_fuzz() {
    local folder=$root/build/fuzz seconds=600 left_s parser parsers=() failed=()

    while (($# > 0)); do
        if [[ $1 == --seconds ]]; then
            [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || wrong_call "--seconds takes a whole number above 0"
            seconds=$2
            shift
        else
            parser=$(fuzz_parsers | name=$1 awk -F : '$0 == ENVIRON["name"] || $1 == ENVIRON["name"]')
            [[ $parser ]] ||
                wrong_call "there is no target or parser '$1'; there are: $(fuzz_parsers | xargs)"
            mapfile -t -O "${#parsers[@]}" parsers <<<"$parser"
        fi
        shift
    done
    ((${#parsers[@]} > 0)) || mapfile -t parsers < <(fuzz_parsers)

    need "${build_packages[@]}" libcmocka-dev clang libclang-rt-dev
    CC=clang set_up "$folder" -Dtests=true -Dfuzz=true -Db_sanitize=address,undefined \
        -Db_lundef=false -Dc_args="$fuzz_flags" || die "meson failed"
    for parser in "${parsers[@]}"; do
        compile "$folder" "tests/fuzz/fuzz_${parser%:*}" || die "the build failed; see above"
        say "Fuzzing $parser for $seconds s of CPU time"
        for ((left_s = seconds; left_s > 0; left_s -= fuzz_spell_s)); do
            fuzz_for "$folder" "$parser" $((left_s < fuzz_spell_s ? left_s : fuzz_spell_s)) || {
                failed+=("$parser")
                break
            }
        done
    done
    ((${#failed[@]} == 0)) || die "there are findings in: ${failed[*]}"
}
