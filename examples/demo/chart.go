package main

import (
	"bytes"
	"fmt"
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

const chartWidth, chartHeight, headingHeight = 680, 300, 26 // points

var (
	// The chart brings its own background, so that it reads on light and dark pages.
	paper = color.White
	ink   = color.Gray{Y: 0x22}
	faint = color.Gray{Y: 0x66}
	// Orange and blue, in the order of contenders, differ for colour-blind readers too.
	fills = []color.Color{color.RGBA{R: 0xD5, G: 0x5E, A: 0xFF}, color.RGBA{G: 0x72, B: 0xB2, A: 0xFF}}
)

// drawChart returns an SVG with a column for each scenario and a row for each contender. A column has one scale.
func drawChart(results []comparison) ([]byte, error) {
	panels := make([][]*plot.Plot, len(contenders))
	for row := range panels {
		for column, result := range results {
			p, err := panel(result, row)
			if err != nil {
				return nil, err
			}
			if column == 0 {
				p.Y.Label.Text, p.Y.Label.TextStyle = contenders[row].name, style(14, fills[row])
			}
			panels[row] = append(panels[row], p)
		}
	}

	svg := vgsvg.New(chartWidth, chartHeight)
	page := draw.New(svg)
	page.SetColor(paper)
	page.Fill(page.Path())
	page.FillText(style(12, faint), vg.Point{X: chartWidth / 2, Y: chartHeight - 18},
		fmt.Sprintf("Database queries in each %d ms, under the same requests", window.Milliseconds()))
	tiles := draw.Tiles{
		Rows: len(panels), Cols: len(results),
		PadTop: headingHeight, PadLeft: 8, PadRight: 10, PadBottom: 6, PadX: 10, PadY: 10,
	}
	for row, canvases := range plot.Align(panels, tiles, page) {
		for column, canvas := range canvases {
			panels[row][column].Draw(canvas)
		}
	}

	var out bytes.Buffer
	if _, err := svg.WriteTo(&out); err != nil {
		return nil, err
	}
	// Few browsers have the font that the text was measured in. Arial and Helvetica have its widths.
	return bytes.ReplaceAll(out.Bytes(), []byte("Liberation Sans"), []byte("Arial,Helvetica,sans-serif")), nil
}

func panel(result comparison, row int) (*plot.Plot, error) {
	o := result.outcomes[row]
	steps := make(plotter.XYs, len(o.perWindow)+1)
	for i := range steps {
		steps[i] = plotter.XY{X: float64(i) * window.Seconds(), Y: float64(o.perWindow[min(i, len(o.perWindow)-1)])}
	}
	line, err := plotter.NewLine(steps)
	if err != nil {
		return nil, err
	}
	line.StepStyle, line.Color, line.FillColor = plotter.PostStep, fills[row], fills[row]

	p := plot.New()
	p.BackgroundColor = nil
	p.Add(line)
	p.Title.Text, p.Title.Padding = count(o.queries())+" queries", 4
	if row == 0 {
		p.Title.Text = result.name + "\n" + p.Title.Text
	}
	p.Title.TextStyle = style(12, ink)
	p.Title.TextStyle.YAlign = text.YTop
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Min, axis.Padding = 0, 2
		axis.Color, axis.Tick.Color, axis.Tick.Label.Color = faint, faint, faint
		axis.Tick.Label.Font, axis.Tick.Length = style(9, faint).Font, 3
	}
	for _, other := range result.outcomes {
		p.X.Max = max(p.X.Max, float64(len(other.perWindow))*window.Seconds())
		p.Y.Max = max(p.Y.Max, float64(other.peak()))
	}
	p.Y.Tick.Marker = plot.ConstantTicks{{Label: "0"}, {Value: p.Y.Max, Label: count(int(p.Y.Max))}}
	p.X.Tick.Marker = plot.ConstantTicks{{Label: "0"}, {Value: p.X.Max, Label: fmt.Sprintf("%.1f s", p.X.Max)}}
	return p, nil
}

func style(size font.Length, c color.Color) text.Style {
	return text.Style{
		Color:   c,
		Font:    font.Font{Typeface: "Liberation", Variant: "Sans", Size: size},
		XAlign:  text.XCenter,
		Handler: plot.DefaultTextHandler,
	}
}
