# The agent keeps its own log, and the test judges by it. A killed agent writes no last line, so who is
# running is told by file locks: they last exactly as long as a process of the attempt does.
note() { echo "$1 $JOB $WAVECARD_ORDER $WAVECARD_ATTEMPT" >>"$OUT/$2"; }

exec 7>>"$OUT/locks/$JOB-$WAVECARD_VAR_N-${WAVECARD_ORDER%/*}" 9>>"$OUT/locks/$JOB-choosing"
flock -n 7 || note twice-at-once breaches

flock 9 # nobody takes a slot meanwhile, so if all look taken, they were
slot=1
until exec 8>>"$OUT/locks/$JOB-slot-$slot" && flock -n 8; do slot=$((slot + 1)); done
exec 9>&-
[ "$slot" -le "$SLOTS" ] || note past-the-slots breaches

setsid sleep 900 & # it holds both locks, and only the supervisor can end it
note start starts
if [ $((WAVECARD_VAR_N % PAYS_EVERY)) = 0 ]; then
    wavecard tool cost 0.01 >/dev/null || exit 75
    note paid "paid-$JOB"
fi

# The test lets the jobs through in stretches, so that every fault finds work under way. Before a fault
# it calls for one agent to stay, and to say whose it is. A last order waits for the last fault.
while
    if [ -e "$OUT/call" ] && ln -s "${WAVECARD_RUNNER%/*}" "$OUT/staying" 2>/dev/null; then
        while [ -e "$OUT/call" ] && [ -L "$OUT/staying" ]; do sleep 0.2; done
    fi
    [ ! -e "$OUT/until-$(($(wc -l <"$OUT/ends") / STRETCH))" ] ||
        { [ "$WAVECARD_ORDER" = "$LAST" ] && [ ! -e "$OUT/calm" ]; }
do sleep 0.2; done
echo "$WAVECARD_ORDER $WAVECARD_ATTEMPT" >"$WAVECARD_OUTPUT"
note end ends
