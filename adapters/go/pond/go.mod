module queuespec/pond

go 1.25

require (
	github.com/alitto/pond/v2 v2.7.1
	queuespec/kit v0.0.0
)

replace queuespec/kit => ../kit
