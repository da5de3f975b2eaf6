# Columns: label, jobs a second, the same as text, colour.
set terminal svg size 860,380
stats data using 2 nooutput
set xrange [0:STATS_max * 1.25 / 1000]
set yrange [STATS_records - 0.4:-0.6]
set xlabel 'thousand jobs a second'
set ytics scale 0
set grid noytics
set style fill solid noborder
unset key
plot data using (0):0:(0):($2 / 1000):($0 - 0.35):($0 + 0.35):4:ytic(1) \
		with boxxyerror linecolor variable, \
	data using ($2 / 1000):0:(strcol(3)) with labels left offset 0.5,0
