"""Command lines that read, search, edit and summarise text."""

import re

_CHOICES = {
    "good": [
        *["a.txt", "a.txt", "b.txt", "nums.txt", "data.csv", "tabs.tsv", "logs/app.log"],
        *["src/main.py", "src/util.py", "src/lib/deep.c", "'my notes.md'", "empty", ".hidden"],
    ],
    "file": ["<good>"] * 14 + ["missing.txt", "src", "'no such'", "a.txt/x"],
    "files": ["<file>"] * 5 + ["<file> <file>", "<file> <file> <file>", "*.txt", "src/*.py", "*"],
    "n": ["1", "2", "2", "3", "3", "4", "5", "7", "10", "20"],
    "k": ["1", "2", "3"],
}

_TABLE = r"""
word: apple ¦ banana ¦ an ¦ e ¦ def ¦ TODO ¦ ERROR ¦ user1 ¦ dev ¦ return ¦ zebra ¦ a ¦ 9 ¦ fig
basic: <word> ¦ <word> ¦ <word> ¦ ^<word> ¦ <word>$ ¦ ^$ ¦ ^\s*# ¦ [0-9]\+ ¦ <word>\|<word> ¦ .
basic: ^[A-Z] ¦ a.*a ¦ \(an\)\1 ¦ [[:space:]]*$ ¦ \<b\w* ¦ [0-9]\{2,\} ¦ add( ¦ a + b ¦ \.[0-9]
basic: [^,]* ¦ \b<word>\b ¦ x* ¦ \d ¦ ^ * ¦ []a-c] ¦ ^.\{5\}$ ¦ a\|an\|ana ¦ <word>|<word>
extended: <word> ¦ <word>|<word> ¦ [0-9]+ ¦ ^(def|import) \w+ ¦ (an)+a? ¦ [0-9]{2}ms ¦ ^\s+ ¦ r{2}
extended: \(.*\) ¦ ^[^,]+, ¦ (a|b)(p|a|l) ¦ user[0-2] ¦ [[:upper:]]{4,} ¦ b|ba|ban ¦ -?[0-9.]+$
perl: \d+ ¦ (?<=user)\d ¦ took \K\d+ ¦ \w+(?=\() ¦ ^\s*def\s+\w+ ¦ a.*?a ¦ [^\x00-\x7F] ¦ \t
gflag: ¦ ¦ ¦ -n ¦ -n ¦ -i ¦ -v ¦ -c ¦ -l ¦ -L ¦ -o ¦ -w ¦ -x ¦ -q ¦ -s ¦ -h ¦ -H ¦ -m <k> ¦ -in
gflag: -A <k> ¦ -B<k> ¦ -nC <k> ¦ -vc ¦ -on ¦ --color=never ¦ --color=auto
pattern: '<basic>' ¦ '<basic>' ¦ <word> ¦ -E -- '<extended>' ¦ -P '<perl>' ¦ -F '<basic>'
pattern: -e <word> -e '<basic>' ¦ -f b.txt
tree: ¦ . ¦ src ¦ src/ logs ¦ /app ¦ a.txt ¦ nowhere ¦ . --include='*.py' ¦ --exclude-dir=src
tree: --exclude='*.txt' . ¦ --include=*.{py,c} src
address: <n> ¦ $ ¦ <k>,<n> ¦ <n>,$ ¦ /<basic>/ ¦ /<word>/,/<word>/ ¦ /<word>/,+<k> ¦ <k>~2 ¦ <k>!
address: 0,/<word>/ ¦ /<word>/! ¦ /<word>/I ¦ <k>,/<word>/ ¦ /<word>/,<n> ¦ $!
new: X ¦ ¦ [&] ¦ new text ¦ \n ¦ \t& ¦ \U& ¦ \u& ¦ a\/b ¦ \& ¦ # &
sflag: ¦ ¦ g ¦ g ¦ 2 ¦ gi ¦ p ¦ 2g
action: d ¦ p ¦ s/<basic>/<new>/<sflag> ¦ s/<word>/<new>/<sflag> ¦ s#<word>#/usr/bin#g ¦ = ¦ G
action: a added ¦ i\    indented ¦ c\changed ¦ a\one\ntwo ¦ y/abc/xyz/ ¦ {n;d} ¦ {s/a/A/;p} ¦ x
action: {N;s/\n/ /} ¦ {h;d} ¦ s/^/    / ¦ s/$/;/
script: '<address><action>' ¦ '<address><action>' ¦ -n '<address>p' ¦ -n '<k>,<n>p' ¦ '<action>'
script: 's/<basic>/<new>/<sflag>' ¦ -E 's/<extended>/<new>/<sflag>' ¦ -n '<address><action>'
script: -e '<address><action>' -e '<action>' ¦ -E 's/(\w+)[ ,](\w+)/\2 \1/' ¦ '<address>d;<action>'
script: <idiom>
idiom: <n>q ¦ ':a;N;$!ba;s/\n/,/g' ¦ -n '1!G;h;$p' ¦ '$!N;/^\(.*\)\n\1$/!P;D' ¦ 's/a/b' ¦ -n '$='
idiom: 's/a/b/c/' ¦ -n 'H;${x;s/\n/ /g;p}' ¦ -e :a -e 's/^.\{1,8\}$/ &/;ta' ¦ '/<word>/q' ¦ 'n;d'
idiom: 's/[ \t]*$//' ¦ 's/\r$//' ¦ -n '/<word>/{s//X/p}' ¦ '/<word>/Q' ¦ -s -n '$p'
sorting: ¦ ¦ -r ¦ -n ¦ -rn ¦ -u ¦ -f ¦ -nu ¦ -h ¦ -V ¦ -k<k> ¦ -k<k>,<k> ¦ -t, -k3 -n ¦ -g ¦ -fu
sorting: -t, -k2,2 -k3,3nr ¦ -k5n ¦ -s -k2,2 ¦ -u -k2,2 ¦ -k1.3 ¦ -b -k2 -r ¦ -t- -k3,3n -r
fields: <k> ¦ 1,3 ¦ 2- ¦ -2 ¦ 2-4 ¦ 3,1
amount: ¦ -<n> ¦ -n <n> ¦ -n<n> ¦ -c <n> ¦ -n +<n> ¦ -n -<k> ¦ -qn1 ¦ -n 0 ¦ --lines=<n> ¦ -v
awk: '{print $<k>}' ¦ '{print $NF}' ¦ -F, '{print $<k>, $1}' ¦ 'NR==<n>' ¦ 'END{print NR}' ¦ NF
awk: 'NR>=<k> && NR<=<n> {print NR": "$0}' ¦ '/<word>/ {print $<k>}' ¦ '{s+=$1} END {print s}'
awk: -F, 'NR>1 {s+=$3} END {printf "%.2f\n", s/4}' ¦ '!seen[$0]++' ¦ 'length($0) > <n>' ¦ <awk2>
awk: -F, '$3 > 100 {print $1}' ¦ '{printf "%-10s %3d\n", $1, NF}' ¦ '$2 == "ERROR"' ¦ <awk2>
awk2: '{c[$2]++} END {for (k in c) print k, c[k]}' ¦ '{gsub(/<word>/, "X"); print}' ¦ '{print $1'
awk2: -v n=<n> 'NR % n == 0' ¦ -F'\t' '{print NF, $2}' ¦ '{print toupper(substr($0, 1, <k>))}'
awk2: -F, -v OFS='\t' '{$1=$1} 1' ¦ '/<word>/,/<word>/' ¦ '{if ($1 > m) m = $1} END {print m}'
awk2: '{n = split($1, p, "-"); print n, p[n]}' ¦ '{for (i = NF; i > 0; i--) printf "%s ", $i}'
awk2: 'FNR == 1 {print FILENAME}' ¦ '$0 ~ /<extended>/ {n++} END {print n+0}' ¦ '{print $1 / 3}'
reader: cat <catflag> ¦ head <amount> ¦ tail <amount> ¦ wc <wcflag> ¦ sort <sorting> ¦ <minor>
reader: grep <gflag> <gflag> <pattern> ¦ grep <gflag> <pattern> ¦ sed <script> ¦ sed <script>
reader: awk <awk> ¦ cut <cutflag> ¦ <minor>
minor: tac ¦ rev ¦ nl ¦ nl -ba ¦ nl -w2 -s': ' ¦ md5sum ¦ sha256sum ¦ sha1sum ¦ paste -sd, ¦ paste
minor: egrep -- '<extended>' ¦ fgrep <word>
catflag: ¦ ¦ -n ¦ -A ¦ -b ¦ -s ¦ -E ¦ -T ¦ -v
wcflag: ¦ -l ¦ -l ¦ -w ¦ -c ¦ -m ¦ -L ¦ -lw
cutflag: -d, -f<fields> ¦ -d' ' -f <fields> ¦ -f<fields> ¦ -c<fields> ¦ -d, -s -f<fields>
cutflag: -d, --complement -f<k> ¦ -d', ' -f1
sets: a-z A-Z ¦ '[:upper:]' '[:lower:]' ¦ -d '\n' ¦ -d '\r' ¦ -s ' ' ¦ , '\t' ¦ '\n' ' ' ¦ aeiou _
sets: -cd '[:alnum:]\n' ¦ -cs A-Za-z '\n' ¦ -d '[:space:]' ¦ '[a-z]' '[A-Z]' ¦ a-z n-za-m ¦ -s '\n'
filter: <reader> ¦ <reader> ¦ <reader> ¦ <reader> ¦ tr <sets> ¦ sort | uniq <uniqflag> ¦ <other>
other: paste - - ¦ base64 ¦ base64 -w0 | base64 -d ¦ sort | uniq -c | sort -rn | head -<k> ¦ uniq
uniqflag: ¦ -c ¦ -d ¦ -u ¦ -ci ¦ -f1 ¦ -w <k> -c
value: 42 ¦ -7 ¦ 0 ¦ 3.14159 ¦ 2.675 ¦ abc ¦ 'two words' ¦ '' ¦ 0x1f ¦ 1000000 ¦ 'a\tb'
format: %s ¦ %d ¦ %5d ¦ %-8s| ¦ %05d ¦ %x ¦ %.2f ¦ %8.3f ¦ %b ¦ %q ¦ %c ¦ %.3s ¦ %e ¦ %g ¦ 100%%
source: seq <n> ¦ seq <k> <k> <n> ¦ seq -w 8 12 ¦ seq -s, <n> ¦ seq <n> -2 -3 ¦ seq 0 0.25 <k>
source: seq -f 'f%03g' <k> ¦ yes <word> | head -<n> ¦ seq 1000000000 | head -n <n> ¦ echo <value>
source: echo -e 'a\tb\nc\x41\0101' ¦ echo -n <value> ¦ printf '<format>\n' <value> <value>
source: printf '<format> <format>\n' <value> <value> <value> ¦ printf 'b\na\n\nc' ¦ printf '--\n'
json: '{"name":"app","tags":["x","y"],"deps":{"b":2,"a":1},"rows":[{"id":1},{"id":2}],"no":null}'
jq: . ¦ -r .name ¦ -c .deps ¦ '.tags[]' ¦ keys ¦ '.rows | length' ¦ '.rows[] | select(.id > 1)'
jq: -c '[.rows[].id] | add' ¦ -r '.tags | join(",")' ¦ '.name = "new"' ¦ .missing ¦ .name.x ¦ -S .
jq: -r '.deps | to_entries[] | "\(.key)=\(.value)"' ¦ -c 'del(.tags)' ¦ -e .no ¦ '.no // "none"'
sum: echo <json> | jq <jq> ¦ echo <json> | jq <jq> ¦ expr <n> + <n> ¦ expr <n> \* <k> - <n>
sum: echo '<n> * <n> + <k>' | bc ¦ echo 'scale=<k>; <n> / <n>' | bc
compare: diff ¦ diff ¦ diff -q ¦ cmp ¦ cmp -s
pair: <compare> <file> <file> ¦ sed '<address><action>' a.txt > new; <compare> a.txt new
pair: sed <script> src/util.py | diff src/util.py - ¦ diff -u <file> <file>
pair: sed '<address><action>' logs/app.log | diff -u logs/app.log - | tail -n +3
pair: sort a.txt > x; sort b.txt > y; comm <columns> x y ¦ paste -d, <file> <file>
columns: ¦ -12 ¦ -23 ¦ -3
odd: <reader> --bogus <good> ¦ printf 'a\0b\napple\n' > bin; grep <gflag> a bin ¦ grep ¦ tr
odd: cat <good> a.txt >> a.txt ¦ sort <sorting> -o out <file> ¦ head -n abc <good> ¦ cut <good>
odd: column -t -s, data.csv ¦ grep -r <word> . > found ¦ sed -i 's/a/b/' ¦ uniq -c <file>
line: <reader> <files> ¦ <reader> <files> ¦ <reader> <files> ¦ <reader> <files> ¦ <pair> ¦ <source>
line: <reader> <file> | <filter> ¦ cat <good> | <filter> | <filter> ¦ <filter> < <good> ¦ <sum>
line: <source> | <filter> ¦ grep -r <gflag> <pattern> <tree> ¦ sed -i <script> <files> ¦ <rare>
rare: <odd> ¦ <odd> ¦ sed -i.bak <script> <file> ¦ <reader> <good> > out; wc out
"""
for _row in _TABLE.strip().split("\n"):
    _name, _, _options = _row.partition(":")
    _CHOICES.setdefault(_name, []).extend(option.strip() for option in _options.split("¦"))


def _fill(name, rng):
    return re.sub(r"<(\w+)>", lambda found: _fill(found[1], rng), rng.choice(_CHOICES[name]))


def command(rng):
    return _fill("line", rng)
