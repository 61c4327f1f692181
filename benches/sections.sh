# shellcheck shell=bash
# For benchmarks whose sections run alone. A section NAME is a function `section_NAME`.

check_sections() {
    local section
    for section in "$@"; do
        declare -F "section_$section" >/dev/null || fail "there is no section $section"
    done
}
