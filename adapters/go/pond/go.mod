module queuespec/pond

go 1.27

require (
	github.com/alitto/pond/v2 v2.7.3
	queuespec/kit v0.0.0
)

replace queuespec/kit => ../kit
