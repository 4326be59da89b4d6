package main

import (
	"fmt"
	"html"
	"strings"
)

// The chart's measures, in pixels.
const (
	chartWidth  = 860
	margin      = 20
	barsTop     = 58
	namesRight  = 108 // the targets' names end here
	panelWidth  = 366
	longestBar  = 232 // the rest of a panel is for the figure
	titleHeight = 24
	barPitch    = 16
	caseGap     = 8
)

// chartStyle gives the chart its own background, so that it suits any page.
const chartStyle = `<style>
text { font: 12px system-ui, -apple-system, "Segoe UI", "DejaVu Sans", sans-serif; fill: #57606a }
.card { fill: #fff; stroke: #d0d7de } line { stroke: #e4e8ec }
.strong { fill: #1f2328; font-weight: 600 } .head { font-size: 14px }
.bar { fill: #afb8c1 } .bar.own { fill: #d9730d }
@media (prefers-color-scheme: dark) {
text { fill: #9da7b3 } .card { fill: #0d1117; stroke: #30363d } line { stroke: #21262d }
.strong { fill: #e6edf3 } .bar { fill: #545d68 } .bar.own { fill: #f0923b }
}
</style>`

var panels = []struct {
	metric      metric
	title, hint string
}{
	{rate, "Queries or rows a second", "longer is better"},
	{proxyCPU, "Proxy CPU for each, µs", "shorter is better"},
}

// canvas collects SVG elements.
type canvas struct{ strings.Builder }

func (c *canvas) add(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }

func (c *canvas) text(x, y int, anchor, class, words string) {
	c.add(`<text x="%d" y="%d" text-anchor="%s" class="%s">%s</text>`, x, y, anchor, class, html.EscapeString(words))
}

func panelLeft(i int) int { return namesRight + 8 + i*panelWidth }

// chart draws rate and CPU time as bars, each case to its own scale. It leaves prepared statements to the table.
func chart(all []comparison, method string) string {
	var c canvas
	for i, p := range panels {
		c.text(panelLeft(i), 30, "start", "strong head", p.title)
		c.text(panelLeft(i), 47, "start", "", p.hint)
	}
	_, base := targetsOf(all)
	y := barsTop
	for _, one := range all {
		if one.mode == prepared {
			continue
		}
		c.add(`<line x1="%d" x2="%d" y1="%d.5" y2="%[3]d.5"/>`, margin, chartWidth-margin, y)
		c.text(margin, y+18, "start", "strong", strings.ReplaceAll(one.String(), "`", ""))
		y += titleHeight
		for _, r := range one.results {
			c.bars(y, one, r, base)
			y += barPitch
		}
		y += caseGap
	}
	if base != "" {
		method += "; ratios to " + display(base) + " in brackets"
	}
	c.text(margin, y+14, "start", "", method+".")
	height := y + 30
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>Rate and proxy CPU time of each target</title>
%s
<rect class="card" x="0.5" y="0.5" width="%d" height="%d" rx="8"/>
%s</svg>
`, chartWidth, height, chartStyle, chartWidth-1, height-1, &c)
}

// bars draws one target's line.
func (c *canvas) bars(y int, one comparison, r *result, base string) {
	textClass, barClass := "", "bar"
	if r.target == caracal {
		textClass, barClass = "strong", "bar own"
	}
	baseline := y + 11
	c.text(namesRight, baseline, "end", textClass, display(r.target))
	if r.failed {
		c.text(panelLeft(0), baseline, "start", textClass, "failed")
	}
	for i, p := range panels {
		value, ok := r.median(p.metric)
		if !ok || value <= 0 {
			continue
		}
		largest := value
		for _, other := range one.results {
			v, _ := other.median(p.metric)
			largest = max(largest, v)
		}
		length := max(1, int(longestBar*value/largest))
		c.add(`<rect class="%s" x="%d" y="%d" width="%d" height="12" rx="2"/>`, barClass, panelLeft(i), y+1, length)
		c.text(panelLeft(i)+length+6, baseline, "start", textClass, one.cell(r, p.metric, base))
	}
}
