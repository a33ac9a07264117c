"""This module translates a Go template with ${ } delimiters into one that Helm renders alike.

Helm has fixed delimiters and more functions, and it lets a missing key pass. So each `{` of the
text becomes an action, functions are checked against a list, and each chain of fields is preceded
by a check. Lines keep their numbers. Whatever else is wrong is left for Go to find.
"""

import re
from typing import NamedTuple

DEEPEST_NESTING = 100

_KEYWORDS = "if else end range with break continue define template block nil true false"
_BUILT_IN = (
    "and call eq ge gt html index js le len lt ne not or print printf println slice urlquery"
)
#: These are the functions of Sprig 3.3, without env, expandenv and getHostByName.
_SPRIG = """
    abbrev abbrevboth add add1 add1f addf adler32sum ago all any append atoi b32dec b32enc b64dec
    b64enc base bcrypt biggest buildCustomCert camelcase cat ceil chunk clean coalesce compact
    concat contains date dateInZone dateModify date_in_zone date_modify decryptAES deepCopy
    deepEqual default derivePassword dict dig dir div divf duration durationRound empty encryptAES
    ext fail first float64 floor fromJson genCA genCAWithKey genPrivateKey genSelfSignedCert
    genSelfSignedCertWithKey genSignedCert genSignedCertWithKey get has hasKey hasPrefix hasSuffix
    hello htmlDate htmlDateInZone htpasswd indent initial initials int int64 isAbs join kebabcase
    keys kindIs kindOf last list lower max maxf merge mergeOverwrite min minf mod mul mulf
    mustAppend mustChunk mustCompact mustDateModify mustDeepCopy mustFirst mustFromJson mustHas
    mustInitial mustLast mustMerge mustMergeOverwrite mustPrepend mustPush mustRegexFind
    mustRegexFindAll mustRegexMatch mustRegexReplaceAll mustRegexReplaceAllLiteral mustRegexSplit
    mustRest mustReverse mustSlice mustToDate mustToJson mustToPrettyJson mustToRawJson mustUniq
    mustWithout must_date_modify nindent nospace now omit osBase osClean osDir osExt osIsAbs pick
    pluck plural prepend push quote randAlpha randAlphaNum randAscii randBytes randInt randNumeric
    regexFind regexFindAll regexMatch regexQuoteMeta regexReplaceAll regexReplaceAllLiteral
    regexSplit repeat replace rest reverse round semver semverCompare seq set sha1sum sha256sum
    sha512sum shuffle snakecase sortAlpha split splitList splitn squote sub subf substr swapcase
    ternary title toDate toDecimal toJson toPrettyJson toRawJson toString toStrings trim trimAll
    trimPrefix trimSuffix trimall trunc tuple typeIs typeIsLike typeOf uniq unixEpoch unset until
    untilStep untitle upper urlJoin urlParse uuidv4 values without wrap wrapWith"""
_HELMS = ("toYaml", "fromYaml", "tpl", "include", "required", "lookup")
WORDS = frozenset(f"{_KEYWORDS} {_BUILT_IN} {_SPRIG}".split())

# This avoids a possessive repeat, which Debian 12's Python 3.11.2 gets wrong around a lookahead.
_COMMENT = re.compile(r"(-[ \t\r\n])?/\*(?>.*?\*/)([ \t\r\n]-)?(?=\})", re.DOTALL)
_FIELDS = r"(?:\.[^\W\d]\w*)+"
_TOKEN = re.compile(
    rf"""
      (?P<literal>  "(?:[^"\\\n]|\\.)*" | `[^`]*` | '(?:[^'\\\n]|\\.)*' | \.?\d[\w.]* )
    | (?P<chain>    (?P<base> \$\w* | \) )? (?P<fields> {_FIELDS} ) )
    | (?P<variable> \$\w* )
    | (?P<call>     (?P<word> \w+ ) (?:{_FIELDS})? )
    | (?P<other>    \s+ | [^"`'}}] )
    """,
    re.VERBOSE,
)
_END_OF_COMMAND = re.compile(r"\s*[|)}]|\s+-\}")
_BEFORE_A_COMMAND = ("", "-", "(", "=", "if", "range", "with")

#: This template fails on a missing key. It is given a list of the place, the value and the keys.
_CHECK = """
{{- $value := index . 1 }}
{{- range $key := slice . 2 }}
  {{- if not (kindIs "map" $value) }}{{ break }}{{ end }}
  {{- $found := false }}
  {{- if typeIs "map[string]interface {}" $value }}
    {{- $found = hasKey $value $key }}
  {{- else }}
    {{- range $name, $_ := $value }}{{ $found = or $found (eq $name $key) }}{{ end }}
  {{- end }}
  {{- if not $found }}{{ fail (printf "%s: map has no entry for key %q" (first $) $key) }}{{ end }}
  {{- $value = index $value $key }}
{{- end }}true"""


class BadTemplate(Exception):
    """A template is refused before Go sees it."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


def define_check(name: str) -> str:
    """Return the definition of the partial that translated templates call for each field."""
    return '{{ define "' + name + '" }}' + _CHECK + "{{ end }}"


def translate(text: str, *, name: str, check: str) -> str:
    """Return the template with Helm's delimiters, or raise `BadTemplate`.

    A missing key fails with `name:line`, as Go's own errors do. `check` is the name that was given
    to `define_check`.
    """
    return _Translation(text, name, check).run()


class _Opening(NamedTuple):
    #: The parenthesis is at this position of the output.
    position: int
    #: This token comes before the parenthesis.
    after: str


class _Translation:
    def __init__(self, text: str, name: str, check: str) -> None:
        self._text, self._name, self._check = text, name, check
        self._position = 0
        self._line = 1
        self._output: list[str] = []

    def run(self) -> str:
        while (start := self._text.find("${", self._position)) >= 0:
            self._output += [_literally(self._take(start)), "{{"]
            self._take(start + 2)
            if comment := _COMMENT.match(self._text, self._position):
                self._output.append(self._take(comment.end()))
            else:
                self._action()
            self._take(self._position + 1)
            self._output.append("}}")
        return "".join(self._output) + _literally(self._text[self._position :])

    def _take(self, end: int) -> str:
        taken, self._position = self._text[self._position : end], end
        self._line += taken.count("\n")
        return taken

    def _action(self) -> None:
        openings: list[_Opening] = []
        previous, line = "", self._line
        while token := _TOKEN.match(self._text, self._position):
            text = self._take(token.end())
            if text == "(":
                openings.append(_Opening(len(self._output), previous))
            if len(openings) > DEEPEST_NESTING:
                raise BadTemplate(f"parentheses are more than {DEEPEST_NESTING} deep", line)
            if text.startswith(")") and not openings:
                raise BadTemplate("unexpected right parenthesis", self._line)
            opening = openings.pop() if text.startswith(")") else None
            if token["chain"]:
                text = self._chain(token, opening, opening.after if opening else previous)
            elif word := token["word"]:
                text = self._function(word) + text.removeprefix(word)
            elif text == "/" and self._text.startswith("*", self._position):
                raise BadTemplate("a comment must fill its action, as in ${/* this */}", line)
            self._output.append(text)
            previous = previous if text.isspace() else text
        if not self._text.startswith("}", self._position):
            raise BadTemplate("an action, or a quote in it, is not closed", line)

    def _function(self, word: str) -> str:
        if word in _HELMS:
            message = f"function \"{word}\" is Helm's, and only Sprig's are here. toJson gives YAML"
            raise BadTemplate(message, self._line)
        if word not in WORDS:
            raise BadTemplate(
                f'function "{word[:60]}" not defined. For a literal ${{, write ${{"$"}}{{, '
                "or set helm.disablePreProcess",
                self._line,
            )
        return "mustFromJson" if word == "fromJson" else word  # Helm's own reads only mappings.

    def _chain(self, token: re.Match[str], opening: _Opening | None, after: str) -> str:
        """Return a chain of fields such as `.a.b`, preceded by a check that its keys exist."""
        has_arguments = not _END_OF_COMMAND.match(self._text, self._position)
        if after == "|" or (after in _BEFORE_A_COMMAND and has_arguments):
            return token[0]  # It calls a method, so it is no key of a mapping.
        base = token["base"] or ""
        value = base or "."
        if opening:
            # It is bound to a variable, as it must not be evaluated twice.
            base = f"$_{self._position}"
            value = f"({base} := {''.join(self._output[opening.position :])}))"
            del self._output[opening.position :]
        keys = " ".join(f'"{key}"' for key in token["fields"].split(".")[1:])
        check = f'include "{self._check}" (list "{self._name}:{self._line}" {value} {keys})'
        return f"(and ({check}) {base}{token['fields']})"


def _literally(text: str) -> str:
    return text.replace("{", '{{"{"}}')
