# shellcheck shell=bash disable=SC2154
# ./dev fuzz: runs the targets in tests/fuzz under libFuzzer. See docs/testing.md.

# A fuzzer starts afresh this often, since each command line that it tries loses some memory.
fuzz_spell_s=120
# Unlike gcc's, clang's pointer-overflow objects to NULL + 0, as in a loop over an empty array.
fuzz_flags='-fsanitize=fuzzer-no-link -fno-sanitize=pointer-overflow -fno-sanitize-recover=all'
# It also warns of a variable that is there only to be freed, and of fields that are left to be zero.
fuzz_flags+=' -Wno-unused-variable -Wno-missing-field-initializers'

fuzz_targets() {
    find "$root/tests/fuzz/inputs" -mindepth 1 -maxdepth 1 -printf '%f\n' | sort
}

# run_fuzzer FOLDER TARGET ARG...: becomes that target's fuzzer.
run_fuzzer() {
    # GLib's own allocator would hide misuse from ASan.
    G_SLICE=always-malloc UBSAN_OPTIONS=print_stacktrace=1 exec "$1/tests/fuzz/fuzz_$2" \
        -timeout=30 -malloc_limit_mb=256 "${@:3}"
}

# fuzz_for FOLDER TARGET SECONDS: fails on a finding. What it learns is kept for the next run.
fuzz_for() {
    local kept=$root/build/fuzzing/$2 status=0
    local -x TMPDIR=$kept/tmp

    rm -rf "$kept/finding" "$TMPDIR"
    mkdir -p "$kept/corpus" "$TMPDIR"
    {
        (
            ulimit -S -c 0 -t "$3"
            run_fuzzer "$1" "$2" -dict="$root/tests/fuzz/$2.dict" -max_len=4096 -len_control=20 \
                -close_fd_mask=3 -print_funcs=0 -exact_artifact_path="$kept/finding" \
                "$kept/corpus" "$root/tests/fuzz/inputs/$2"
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
    say "The input is ${kept#"$root"/}/finding. Once it is mended, keep it in tests/fuzz/inputs/$2"
    return 1
}

command_fuzz() {
    local folder=$root/build/fuzz seconds=600 left_s target targets=() failed=()

    while (($# > 0)); do
        if [[ $1 == --seconds ]]; then
            [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || wrong_call "--seconds takes a whole number above 0"
            seconds=$2
            shift
        elif fuzz_targets | grep -qxF -e "$1"; then
            targets+=("$1")
        else
            wrong_call "there is no target '$1'; the targets are: $(fuzz_targets | xargs)"
        fi
        shift
    done
    ((${#targets[@]} > 0)) || mapfile -t targets < <(fuzz_targets)

    need "${build_packages[@]}" libcmocka-dev clang libclang-rt-dev
    CC=clang set_up "$folder" -Dtests=true -Dfuzz=true -Db_sanitize=address,undefined \
        -Db_lundef=false -Dc_args="$fuzz_flags" || die "meson failed"
    for target in "${targets[@]}"; do
        compile "$folder" "tests/fuzz/fuzz_$target" || die "the build failed; see above"
        say "Fuzzing $target for $seconds s of CPU time"
        for ((left_s = seconds; left_s > 0; left_s -= fuzz_spell_s)); do
            fuzz_for "$folder" "$target" $((left_s < fuzz_spell_s ? left_s : fuzz_spell_s)) || {
                failed+=("$target")
                break
            }
        done
    done
    ((${#failed[@]} == 0)) || die "there are findings in: ${failed[*]}"
}
