let direction = g / (sqrt(v) + epsilon);
