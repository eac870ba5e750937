module probe

go 1.25

require queuespec/kit v0.0.0

replace queuespec/kit => ../../../adapters/go/kit
