module queuespec/varmq

go 1.27

require (
	github.com/goptics/varmq v1.7.1
	queuespec/kit v0.0.0
)

replace queuespec/kit => ../kit
