# A check: every link between the handbook's pages leads to a page.
cd handbook || exit 1
status=0
for page in $(grep -oh ']([a-z0-9_]*\.md)' ./*.md | tr -d ']()' | sort -u); do
    [ -f "$page" ] || { echo "A link leads to $page, and there is no such page."; status=1; }
done
exit $status
