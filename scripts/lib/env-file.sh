# Reads files of NAME=value lines as Compose reads them: as text, never as code.
# The variables here start with _ so that they hide no setting.

EXPORTED_FROM_FILES=

# export_file FILE. A later line or file wins over an earlier one, and the environment over both.
export_file() {
  local _line _name _value _more
  local _assignment='^[[:space:]]*(export[[:space:]]+)?([A-Za-z_][A-Za-z0-9_]*)[[:space:]]*[=:][[:space:]]*(.*)$'
  local _single="^'((\\\\.|[^'\\\\])*)'" _double='^"((\\.|[^"\\])*)"'
  while IFS= read -r _line || [ -n "$_line" ]; do
    _line=${_line#$'\xef\xbb\xbf'}
    [[ ${_line%$'\r'} =~ $_assignment ]] || continue
    _name=${BASH_REMATCH[2]} _value=${BASH_REMATCH[3]}
    if [[ $_value == [\"\']* ]]; then
      until [[ $_value =~ $_single || $_value =~ $_double ]]; do
        IFS= read -r _more || [ -n "$_more" ] || die "In $1, the quote that opens the value of $_name is never closed."
        _value+=$'\n'${_more%$'\r'}
      done
      if [[ $_value == \'* ]]; then
        _more="'" _value=${BASH_REMATCH[1]}
        _value=${_value//\\$_more/$_more}
      else
        interpolate "${BASH_REMATCH[1]}" escapes
      fi
    else
      _value=${_value%%[[:space:]]#*}
      interpolate "${_value%"${_value##*[![:space:]]}"}"
    fi
    if [[ -z ${!_name+set} || "$EXPORTED_FROM_FILES " == *" $_name "* ]]; then
      export "$_name=$_value"
      EXPORTED_FROM_FILES+=" $_name"
    fi
  done <"$1"
}

# interpolate TEXT [escapes]: set _value to TEXT with $NAME, ${NAME}, ${NAME:-default} and the like filled in
interpolate() {
  local _rest=$1 _done='' _given _sign _other
  local _plain='^[^$\\]+' _bare='^\$([A-Za-z_][A-Za-z0-9_]*)'
  local _braced='^\$\{([A-Za-z_][A-Za-z0-9_]*)((:?[-+?])((\$\{[^}]*\}|[^}])*))?\}'
  while [ -n "$_rest" ]; do
    if [[ $_rest =~ $_plain ]]; then
      _done+=${BASH_REMATCH[0]} _rest=${_rest:${#BASH_REMATCH[0]}}
    elif [[ $_rest == \$\$* || (-n ${2:-} && $_rest == \\[\\\"\$]*) ]]; then
      _done+=${_rest:1:1} _rest=${_rest:2}
    elif [[ -n ${2:-} && $_rest == \\[nrt]* ]]; then
      printf -v _value %b "${_rest:0:2}"
      _done+=$_value _rest=${_rest:2}
    elif [[ $_rest =~ $_bare || $_rest =~ $_braced ]]; then
      _given=${BASH_REMATCH[1]} _sign=${BASH_REMATCH[3]:-} _other=${BASH_REMATCH[4]:-}
      _rest=${_rest:${#BASH_REMATCH[0]}}
      fill_in "$_given" "$_sign" "$_other"
      _done+=$_value
    else
      _done+=${_rest:0:1} _rest=${_rest:1}
    fi
  done
  _value=$_done
}

# fill_in NAME SIGN OTHER: set _value to what ${NAME SIGN OTHER} stands for
fill_in() {
  local _has=${!1+yes}
  _value=${!1:-}
  if [[ $2 == :* && -z $_value ]]; then _has=; fi
  case ${2#:}$_has in
    - | +yes) interpolate "$3" ;;
    +) _value= ;;
    \?) die "$1 must be set: $3" ;;
  esac
}
