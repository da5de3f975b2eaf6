# Loaded before each plot.  The caller sets "data" and "picture" to file names.
set terminal svg size 860,520 font 'sans-serif,13' background 'white' noenhanced
set output picture
set datafile separator tab
set linetype 1 linecolor '#336791' linewidth 2
set linetype 2 linecolor '#d9822b' linewidth 2
set linetype 3 linecolor '#3a9d6e' linewidth 2
set linetype 4 linecolor '#8f5bb3' linewidth 2
set linetype 8 linecolor '#a9b1b8'
set border 3 linecolor '#555555'
set tics nomirror
set grid linecolor '#dddddd' linetype 1 linewidth 1
set key above horizontal Left reverse samplen 2
