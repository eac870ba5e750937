module queuespec/kit

go 1.27
