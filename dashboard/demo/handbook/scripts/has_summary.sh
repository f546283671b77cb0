# A check: exit 0 passes. Whatever it prints is the reason that the next attempt and the card get.
grep -q '^\*No summary' "$WAVECARD_OUTPUT" || exit 0

cat <<END
The page has no summary: $WAVECARD_VAR_MODULE_NAME.py has no docstring, and the script makes nothing up.
A plain yes will fail in the same way. Choose one of these:
- Yes with a note, such as "See the Python manual." Your note becomes the summary.
- Waive, to keep these pages as they are.
- Skip, to leave them out of the handbook.
END
exit 1
