# Data sets: the default pool and the climber (seconds, processes, size, share
# of the best fixed pool's throughput), then the phases (middle, name).
stats data index 2 using 1 nooutput
phase = 2 * STATS_min
set xrange [0:phase * STATS_records]
set xtics phase
set lmargin 10
set multiplot layout 2,1

set ylabel 'workers'
set yrange [0:78]
set ytics 0,16,64
plot data index 0 using 1:3 with steps linetype 1 title 'default pool', \
	data index 0 using 1:2 with steps linetype 1 linewidth 1 dashtype 2 \
		title 'its processes, idle ones too', \
	data index 1 using 1:3 with steps linetype 2 title 'plain hill climber', \
	data index 2 using 1:(72):(strcol(2)) with labels notitle

unset key
set xlabel 'seconds from a cold start'
set ylabel "throughput, % of the\nbest fixed pool's"
set yrange [0:*]
set ytics autofreq
plot data index 0 using 1:4 with lines linetype 1, \
	data index 1 using 1:4 with lines linetype 2
