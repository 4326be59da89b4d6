package admin

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caracal-proxy/caracal/server/stats"
)

// A plot has a point for each second, and is drawn in a box of this size.
const keptPoints, plotWidth, plotHeight = 120, 600, 150

// point is the statements of one second.
type point struct {
	Rate, Errors float64
	Median, P99  time.Duration
}

// history is the latest points, so that the page has plots as soon as it opens.
type history struct {
	mu     sync.Mutex
	points []point
}

func (h *history) add(p point) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.points) == keptPoints {
		h.points = slices.Delete(h.points, 0, 1)
	}
	h.points = append(h.points, p)
}

func (h *history) read() []point {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.points)
}

func (s *Service) sample(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var before stats.Histogram
	failedBefore, last := uint64(0), time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		var all stats.Histogram
		var failed uint64
		if s.proxy.Visit(func(l Loop) {
			latency := l.Recorder().Overall()
			all.Add(&latency)
			failed += l.Recorder().Failed()
		}) != nil {
			return
		}
		recent, seconds := all.Since(before), time.Since(last).Seconds()
		s.history.add(point{float64(recent.Count) / seconds, float64(failed-failedBefore) / seconds, recent.Quantile(0.5), recent.Quantile(0.99)})
		before, failedBefore, last = all, failed, time.Now()
	}
}

// plot is some series on one scale, as the points of SVG polylines.
type plot struct {
	Top   float64 // the value at the upper edge
	Lines []string
}

// Half returns the value halfway up.
func (p plot) Half() float64 { return p.Top / 2 }

// newPlot stretches the points over the whole width.
func newPlot(points []point, series ...func(point) float64) plot {
	highest := 0.0
	for _, value := range series {
		for _, p := range points {
			highest = max(highest, value(p))
		}
	}
	p := plot{Top: roundUp(highest)}
	for _, value := range series {
		var line strings.Builder
		for i, at := range points {
			fmt.Fprintf(&line, "%.1f,%.1f ", plotWidth*float64(i)/float64(max(len(points)-1, 1)), plotHeight*(1-value(at)/p.Top))
		}
		p.Lines = append(p.Lines, line.String())
	}
	return p
}

// roundUp returns a round number above v.
func roundUp(v float64) float64 {
	if v <= 0 {
		return 2
	}
	power := math.Pow(10, math.Floor(math.Log10(v)))
	return 2 * power * (math.Floor(v/power/2) + 1)
}
