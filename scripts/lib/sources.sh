# shellcheck shell=bash
# Sorts the project's files by language, and says how Python and JavaScript are
# laid out.

columns=100

# shellcheck disable=SC2034 # for the scripts that source this
black=(black --quiet --line-length "$columns") \
	prettier=(prettier --log-level warn --single-quote --print-width "$columns")

# find_sources [FILE or FOLDER...]: fill c_files, shell_files, perl_files,
# python_files and js_files, from the current folder by default.
find_sources() {
	local file first_line

	c_files=() shell_files=() perl_files=() python_files=() js_files=()
	while read -r file; do
		first_line=
		[[ ! -x $file ]] || read -r first_line <"$file" || true
		case $file:$first_line in
		*.[ch]:*) c_files+=("$file") ;;
		*.sh:* | *:'#!'*sh) shell_files+=("$file") ;;
		*.p[lm]:* | *:'#!'*perl*) perl_files+=("$file") ;;
		*.py:*) python_files+=("$file") ;;
		*.js:* | *.d.ts:*) js_files+=("$file") ;;
		esac
	done < <(find "${@:-.}" \( -name .git -o -name node_modules -o -name test-output \) -prune \
		-o -type f -print | sed 's|^\./||' | sort)
}
