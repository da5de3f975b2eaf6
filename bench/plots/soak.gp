# Columns: seconds, jobs a second, then megabytes of journal, shared memory,
# launcher, worker, maintenance worker and submitter.
set terminal svg size 860,660
set lmargin 10
set xrange [0:*]
set yrange [0:*]
set multiplot layout 3,1

set ylabel 'thousand jobs/s'
plot data using 1:($2 / 1000) with lines notitle

set ylabel 'journal, MB'
plot data using 1:3 with lines notitle

set xlabel 'seconds'
set ylabel 'memory, MB'
plot for [i = 1:5] data using 1:(column(3 + i)) with lines linetype (i < 5 ? i : 8) \
	title word('shared launcher worker maintenance submitter', i)
