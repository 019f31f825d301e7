sizes: {small: 1}
