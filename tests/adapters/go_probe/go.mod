module probe

go 1.27

require queuespec/kit v0.0.0

replace queuespec/kit => ../../../adapters/go/kit
