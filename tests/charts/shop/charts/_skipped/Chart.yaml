not a chart
