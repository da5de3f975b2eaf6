# shellcheck shell=bash
# Sorts the project's files by language.

# find_sources [FILE or FOLDER...]: fill c_files, shell_files and perl_files,
# from the current folder by default.
find_sources() {
	local file first_line

	c_files=() shell_files=() perl_files=()
	while read -r file; do
		first_line=
		[[ ! -x $file ]] || read -r first_line <"$file" || true
		case $file:$first_line in
		*.[ch]:*) c_files+=("$file") ;;
		*.sh:* | *:'#!'*sh) shell_files+=("$file") ;;
		*.p[lm]:* | *:'#!'*perl*) perl_files+=("$file") ;;
		esac
	done < <(find "${@:-.}" \( -name .git -o -name node_modules -o -name test-output \) -prune \
		-o -type f -print | sed 's|^\./||' | sort)
}
